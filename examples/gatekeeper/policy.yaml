apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NeedsOwner
metadata:
  name: pods-in-default
spec:
  match:
    namespaces: [default]
    kinds:
      - {apiGroups: [""], kinds: [Pod]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: needsowner
spec:
  crd:
    spec:
      names:
        kind: NeedsOwner
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package needsowner

        violation[{"msg": "add an owner label"}] {
          not input.review.object.metadata.labels.owner
        }
