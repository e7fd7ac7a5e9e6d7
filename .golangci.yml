version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nolintlint, unconvert]
  settings:
    staticcheck:
      # ST1005: errors are sentences for users, and may begin with a name such as Docker.
      checks: [all, -ST1005, -QF1008]
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$', msg: a pure package is given the time}
    depguard:
      rules:
        pure:
          files: ["${base-path}/installer/internal/diff/*.go", "${base-path}/installer/internal/object/*.go", "${base-path}/installer/internal/patch/*.go", "${base-path}/installer/internal/plan/*.go", "${base-path}/installer/internal/readiness/*.go", "${base-path}/installer/internal/schedule/*.go", "!$test"]
          deny:
            - {pkg: context, desc: "this package decides, and engine does the I/O"}
            - {pkg: net/http, desc: "this package decides, and engine does the I/O"}
            - {pkg: os, desc: "this package decides, and engine does the I/O"}
            - {pkg: sync, desc: "this package decides, and engine has the goroutines"}
        below-the-root:
          files: ["${base-path}/deckfile/**", "${base-path}/sources/**", "${base-path}/provider/**", "${base-path}/installer/**"]
          deny:
            - {pkg: github.com/getdeck/deck/internal/describe, desc: it is for the root package and above}
            - {pkg: github.com/getdeck/deck/internal/workspace, desc: it is for the root package and above}
        # Each rule below lists all of deck's own packages that some packages may import. docs/architecture.md draws them.
        deckfile:
          files: ["${base-path}/deckfile/*.go", "!$test"]
          list-mode: lax
          deny: &own [{pkg: github.com/getdeck/deck, desc: that goes against the direction of imports}]
          allow: [&deckfile github.com/getdeck/deck/deckfile$, &shared github.com/getdeck/deck/internal/]
        sources:
          files: ["${base-path}/sources/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &in-sources github.com/getdeck/deck/sources/internal/]
        archive:
          files: ["${base-path}/sources/internal/archive/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared]
        fetch:
          files: ["${base-path}/sources/internal/fetch/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &archive github.com/getdeck/deck/sources/internal/archive]
        location:
          files: ["${base-path}/sources/internal/location/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *archive, &fetch github.com/getdeck/deck/sources/internal/fetch]
        load:
          files: ["${base-path}/sources/internal/load/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *archive, *fetch, &location github.com/getdeck/deck/sources/internal/location]
        compose:
          files: ["${base-path}/sources/internal/compose/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared]
        bundle:
          files: ["${base-path}/sources/internal/bundle/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *archive, *fetch, *location, &load github.com/getdeck/deck/sources/internal/load, github.com/getdeck/deck/sources/internal/compose]
        provider:
          files: ["${base-path}/provider/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &in-provider github.com/getdeck/deck/provider/internal/]
        driver:
          files: ["${base-path}/provider/internal/driver/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared]
        docker-bare-and-snapshot:
          files: ["${base-path}/provider/internal/docker/*.go", "${base-path}/provider/internal/bare/*.go", "${base-path}/provider/internal/snapshot/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &driver github.com/getdeck/deck/provider/internal/driver]
        images:
          files: ["${base-path}/provider/internal/images/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *driver, &docker github.com/getdeck/deck/provider/internal/docker]
        prefetch:
          files: ["${base-path}/provider/internal/prefetch/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *driver, &images github.com/getdeck/deck/provider/internal/images]
        k3d-and-kind:
          files: ["${base-path}/provider/internal/k3d/*.go", "${base-path}/provider/internal/kind/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *driver, *docker, *images, github.com/getdeck/deck/provider/internal/prefetch]
        installer:
          files: ["${base-path}/installer/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &sources github.com/getdeck/deck/sources$, &in-installer github.com/getdeck/deck/installer/internal/]
        object:
          files: ["${base-path}/installer/internal/object/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared]
        health-kube-patch-and-plan:
          files: ["${base-path}/installer/internal/patch/*.go", "${base-path}/installer/internal/health/*.go", "${base-path}/installer/internal/plan/*.go", "${base-path}/installer/internal/kube/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, &object github.com/getdeck/deck/installer/internal/object]
        diagnose-and-inventory:
          files: ["${base-path}/installer/internal/diagnose/*.go", "${base-path}/installer/internal/inventory/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, &kube github.com/getdeck/deck/installer/internal/kube]
        readiness:
          files: ["${base-path}/installer/internal/readiness/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *kube, &health github.com/getdeck/deck/installer/internal/health]
        release:
          files: ["${base-path}/installer/internal/release/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *sources, *object, &plan github.com/getdeck/deck/installer/internal/plan, *kube]
        diff:
          files: ["${base-path}/installer/internal/diff/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *plan]
        apply:
          files: ["${base-path}/installer/internal/apply/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *plan, *kube, &inventory github.com/getdeck/deck/installer/internal/inventory, &release github.com/getdeck/deck/installer/internal/release, github.com/getdeck/deck/installer/internal/patch, github.com/getdeck/deck/installer/internal/diff, github.com/getdeck/deck/installer/internal/prune]
        prune:
          files: ["${base-path}/installer/internal/prune/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *plan, *kube, *inventory, *release, &diagnose github.com/getdeck/deck/installer/internal/diagnose]
        schedule:
          files: ["${base-path}/installer/internal/schedule/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *plan, *kube, *health, &readiness github.com/getdeck/deck/installer/internal/readiness]
        explain:
          files: ["${base-path}/installer/internal/explain/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *object, *plan, *kube, *readiness, &schedule github.com/getdeck/deck/installer/internal/schedule, *diagnose]
        engine-and-check:
          files: ["${base-path}/installer/internal/engine/*.go", "${base-path}/installer/internal/check/*.go", "!$test"]
          list-mode: lax
          deny: *own
          allow: [*deckfile, *shared, *in-installer]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: 'installer/internal/(diff|object|patch|plan|readiness|schedule)/'}
formatters:
  enable: [gofmt]
