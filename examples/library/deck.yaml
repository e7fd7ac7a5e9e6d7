# What an operator's tests need: its CRD, and one object of that kind. The bare provider runs them with no Docker.
cluster:
  provider: bare
  name: library
decks:
  - name: greetings
    namespace: greetings
    sources:
      - name: kinds
        type: inline
        content:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: greetings.example.test}
          spec:
            group: example.test
            scope: Namespaced
            names: {kind: Greeting, plural: greetings}
            versions:
              - name: v1
                served: true
                storage: true
                schema:
                  openAPIV3Schema:
                    type: object
                    properties:
                      text: {type: string, default: hello}
      - name: sample
        type: inline
        content: {apiVersion: example.test/v1, kind: Greeting, metadata: {name: sample}}
