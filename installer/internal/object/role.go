package object

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

// RoleOf returns the role that a binding in a namespace grants.
func RoleOf(binding *Object, namespace string) Key {
	name := Text(binding.Object, "roleRef", "name")
	if Text(binding.Object, "roleRef", "kind") == Role.Kind {
		return Named(Role, namespace, name)
	}
	return Named(ClusterRole, "", name)
}

// Subjects returns those to whom a binding in a namespace grants its role. An account is in that namespace by default.
func Subjects(binding *Object, namespace string) (subjects []Key) {
	for _, subject := range Maps(binding.Object, "subjects") {
		subjects = append(subjects, Named(schema.GroupKind{Kind: Text(subject, "kind")}, cmp.Or(Text(subject, "namespace"), namespace), Text(subject, "name")))
	}
	return subjects
}
