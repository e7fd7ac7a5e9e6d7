# A constraint whose kind doesn't exist until Gatekeeper has read the template. deck waits for it.
version: "1"

cluster:
  name: gatekeeper

decks:
  - name: gatekeeper
    notes: "This is now refused: kubectl run web --image busybox:1.37"
    sources:
      - type: file
        ref: https://raw.githubusercontent.com/open-policy-agent/gatekeeper/v3.23.0/deploy/gatekeeper.yaml
      - type: file
        ref: policy.yaml
