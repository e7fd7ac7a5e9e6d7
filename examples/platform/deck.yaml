# The whole company: three teams' decks, which all include one platform. The only image is busybox:1.37.
#
#   deck get --wait                                       # everything, for a laptop
#   deck get teams/shop --wait                            # one team, with the platform, in the same cluster
#   deck diff --var-file vars/ci.yaml                     # what the CI variant would change
#   deck get --var-file vars/preview.yaml --instance pr-1 # a preview, in a cluster of its own
version: "1"

vars:
  env: dev

cluster:
  name: company

decks:
  - name: company
    namespace: company
    sources:
      - type: deck
        ref: teams/shop
        vars: &variant
          env: ${{ vars.env }}
      - type: deck
        ref: teams/search
        vars: *variant
      - type: deck
        ref: teams/billing
        vars: *variant
        when: ${{ vars.env != 'preview' }}
