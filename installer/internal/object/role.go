package object

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// WritableGroups returns the API groups in which a Role or ClusterRole allows updates, such as that of a status.
func WritableGroups(role *Object) (groups []string) {
	updates := func(verb string) bool { return verb == "update" || verb == "patch" || verb == rbacv1.VerbAll }
	for _, rule := range As[rbacv1.Role](role.Object).Rules {
		if slices.ContainsFunc(rule.Verbs, updates) {
			groups = append(groups, rule.APIGroups...)
		}
	}
	return groups
}
