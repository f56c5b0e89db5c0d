version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, misspell, revive, unconvert]

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
    # Imports run one way. Tests are exempt.
    depguard:
      rules:
        columnar:
          files: ["${config-path}/columnar/**", "${config-path}/internal/engine/expr/**", "${config-path}/internal/encoding/jsoncodec/**", "!$test"]
          deny:
            - &kafka {pkg: github.com/twmb/franz-go, desc: only the runner and the commands talk to Kafka}
            - {pkg: github.com/varve-stream/varve/statestore, desc: columnar is the lowest layer}
            - {pkg: github.com/varve-stream/varve/topology, desc: columnar is the lowest layer}
            - {pkg: github.com/varve-stream/varve/runner, desc: columnar is the lowest layer}
        topology:
          files: ["${config-path}/topology/**", "${config-path}/internal/dataflow/**", "${config-path}/internal/engine/**", "${config-path}/internal/state/keyed/**", "!$test"]
          deny:
            - *kafka
            - {pkg: github.com/varve-stream/varve/statestore, desc: the runner moves state to and from the store}
            - {pkg: github.com/varve-stream/varve/internal/store/segstore, desc: the runner moves state to and from the store}
            - {pkg: github.com/varve-stream/varve/runner, desc: the runner drives a topology}
        engine:
          files: ["${config-path}/internal/engine/**", "!${config-path}/internal/engine/ops/**", "!${config-path}/internal/engine/pipeline/**", "!${config-path}/internal/engine/sql/**", "!$test"]
          deny:
            - {pkg: github.com/varve-stream/varve/internal/engine/ops/, desc: "plan, exec and the rest read a node's declaration, and know no kind of node"}
        ops:
          files: ["${config-path}/internal/engine/ops/**", "${config-path}/internal/engine/accumulator/**", "!$test"]
          deny:
            - {pkg: github.com/varve-stream/varve/internal/engine/plan, desc: an operator sees only its context}
            - {pkg: github.com/varve-stream/varve/internal/engine/exec, desc: an operator sees only its context}
            - {pkg: github.com/varve-stream/varve/internal/engine/exchange, desc: an operator sees only its context}
        statestore:
          files: ["${config-path}/statestore/**", "${config-path}/internal/store/**", "!$test"]
          deny:
            - *kafka
            - {pkg: github.com/varve-stream/varve/internal/protocol, desc: the protocol sits above the store}
            - {pkg: github.com/apache/arrow, desc: a store holds opaque bytes}
            - {pkg: github.com/varve-stream/varve/columnar, desc: a store holds opaque bytes}
            - {pkg: github.com/varve-stream/varve/topology, desc: a store holds opaque bytes}
        barrier:
          files: ["${config-path}/barrier/**", "${config-path}/internal/protocol/control/**", "!$test"]
          deny:
            - *kafka
            - {pkg: os, desc: the barrier rules do no I/O}
            - {pkg: net, desc: the barrier rules do no I/O}
            - {pkg: io/fs, desc: the barrier rules do no I/O}
        below-the-runner:
          files: ["${config-path}/state/**", "${config-path}/statecache/**", "${config-path}/format/**", "${config-path}/query/**", "!$test"]
          deny:
            - {pkg: github.com/varve-stream/varve/runner, desc: the runner sits above these}
        below-the-commands:
          files: ["${config-path}/server/**", "${config-path}/statefiles/**", "${config-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/varve-stream/varve/cli, desc: the commands sit above everything}
        product:
          files: ["$all", "!$test", "!${config-path}/internal/testrig/**", "!${config-path}/bench/**", "!${config-path}/chaos/**"]
          deny:
            - {pkg: github.com/varve-stream/varve/internal/testrig, desc: test rigs are not part of the product}
        query:
          files: ["${config-path}/query/**", "!$test"]
          deny:
            - *kafka
            - {pkg: github.com/varve-stream/varve/internal/kafka, desc: a client of the HTTP routes must not link Kafka's}
        protocol:
          files: ["${config-path}/internal/protocol/**", "!$test"]
          deny:
            - *kafka
            - {pkg: github.com/varve-stream/varve/internal/job, desc: a member drives the protocol}
        runner:
          files: ["${config-path}/runner/**", "${config-path}/internal/job/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go/pkg/kfake, desc: a service that embeds the runner must not link the development broker}
            - {pkg: github.com/varve-stream/varve/internal/tools/devbroker, desc: a service that embeds the runner must not link the development broker}
            - {pkg: github.com/spf13/cobra, desc: the commands sit above the runner}
            - {pkg: github.com/varve-stream/varve/server, desc: a service that answers no HTTP must not link it}
            - {pkg: github.com/varve-stream/varve/internal/files/tablefile, desc: a service that exports nothing must not link Parquet}

  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      - linters: [errcheck]
        path: _test\.go$
        text: '\.Close` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
