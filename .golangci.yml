version: "2"

run:
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/layoutopt/layoutopt]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - gomoddirectives
    - intrange
    - mirror
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: ^(cmd|examples|bench)/|_test\.go$

  settings:
    errorlint:
      asserts: false # messages are trimmed by looking at the outermost error alone
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(print|println|fmt\.Print.*|log\.(Print|Fatal|Panic).*|os\.(Exit|Stdout|Stderr))$
          msg: the library neither prints nor exits
    gocritic:
      # The last two are misled by cgo's generated code, and by x == a && x == b.
      disabled-checks: [appendAssign, ifElseChain, dupSubExpr, badCond]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming

    # Each layer lists all that it may import of this module. A name ending in $ is one package,
    # and any other takes in those below it. Tests may import anything.
    depguard:
      rules:
        formats:
          files: ["${base-path}/formats/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/layoutopt/layoutopt/internal/base/lists$, github.com/layoutopt/layoutopt/internal/base/panics$, github.com/layoutopt/layoutopt/internal/extent$]
        solver:
          files:
            - ${base-path}/gopt/solver/**
            - "!$test"
          list-mode: lax
          deny: &module
            - pkg: github.com/layoutopt/layoutopt
              desc: it is outside this layer; see depguard in .golangci.yml
          allow:
            - github.com/layoutopt/layoutopt/internal/base/dag$
            - github.com/layoutopt/layoutopt/internal/base/lists$
            - github.com/layoutopt/layoutopt/internal/base/panics$
            - github.com/layoutopt/layoutopt/internal/base/suggest$
            - github.com/layoutopt/layoutopt/internal/base/unitext$
        graph:
          files:
            - ${base-path}/graph/**
            - ${base-path}/opr/**
            - ${base-path}/internal/base/raw/**
            - ${base-path}/internal/base/sample/**
            - ${base-path}/internal/base/suggest/**
            - ${base-path}/internal/base/unitext/**
            - ${base-path}/internal/base/words/**
            - "!$test"
          list-mode: lax
          deny: *module
          allow:
            - github.com/layoutopt/layoutopt/formats$
            - github.com/layoutopt/layoutopt/graph$
            - github.com/layoutopt/layoutopt/internal/base/pages$
            - github.com/layoutopt/layoutopt/internal/base/lists$
            - github.com/layoutopt/layoutopt/internal/base/panics$
            - github.com/layoutopt/layoutopt/internal/base/raw$
            - github.com/layoutopt/layoutopt/internal/base/sample$
            - github.com/layoutopt/layoutopt/internal/base/suggest$
            - github.com/layoutopt/layoutopt/internal/base/words$
            - github.com/layoutopt/layoutopt/internal/extent$
        model-has-no-optimizer:
          files:
            - ${base-path}/model/**
            - ${base-path}/internal/picture/**
            - ${base-path}/internal/base/**
            - "!$test"
          list-mode: lax
          deny: *module
          allow:
            - github.com/layoutopt/layoutopt/formats$
            - github.com/layoutopt/layoutopt/graph$
            - github.com/layoutopt/layoutopt/internal/base/
            - github.com/layoutopt/layoutopt/internal/extent$
            - github.com/layoutopt/layoutopt/internal/picture$
            - github.com/layoutopt/layoutopt/model/internal
            - github.com/layoutopt/layoutopt/opr$
        vision-knows-no-models:
          files: ["${base-path}/vision/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/layoutopt/layoutopt/graph$
            - github.com/layoutopt/layoutopt/internal/base/lists$
            - github.com/layoutopt/layoutopt/internal/base/panics$
            - github.com/layoutopt/layoutopt/formats$
            - github.com/layoutopt/layoutopt/internal/base/raw$
            - github.com/layoutopt/layoutopt/internal/picture$
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/asm$
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/jit$
            - github.com/layoutopt/layoutopt/vision/internal/
        # The rule covers every package that it allows, so it holds for indirect imports too.
        pass-links-no-kernel:
          files:
            - ${base-path}/gopt/**
            - ${base-path}/profiles/**
            - ${base-path}/internal/kernels/cpu/asm/*.go
            - ${base-path}/internal/kernels/cpu/catalog/*.go
            - ${base-path}/internal/kernels/cpu/processor/*.go
            - ${base-path}/internal/kernels/cpu/recipe/*.go
            - ${base-path}/internal/kernels/gpu/catalog/*.go
            - ${base-path}/internal/kernels/kernelname/*.go
            - ${base-path}/internal/kernels/task/*.go
            - ${base-path}/internal/chain/**
            - ${base-path}/internal/fusion/**
            - ${base-path}/internal/region/**
            - ${base-path}/internal/lower/**
            - ${base-path}/internal/simplify/**
            - "!$test"
          list-mode: lax
          deny: *module
          allow:
            - github.com/layoutopt/layoutopt/formats$
            - github.com/layoutopt/layoutopt/gopt
            - github.com/layoutopt/layoutopt/graph$
            - github.com/layoutopt/layoutopt/internal/base/
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/asm$
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog$
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/processor$
            - github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe$
            - github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog$
            - github.com/layoutopt/layoutopt/internal/kernels/kernelname$
            - github.com/layoutopt/layoutopt/internal/kernels/task$
            - github.com/layoutopt/layoutopt/internal/lower$
            - github.com/layoutopt/layoutopt/internal/chain$
            - github.com/layoutopt/layoutopt/internal/extent$
            - github.com/layoutopt/layoutopt/internal/fusion$
            - github.com/layoutopt/layoutopt/internal/extent$
            - github.com/layoutopt/layoutopt/internal/region$
            - github.com/layoutopt/layoutopt/internal/simplify$
            - github.com/layoutopt/layoutopt/opr$
            - github.com/layoutopt/layoutopt/profiles$
        kernels-know-no-graphs:
          files:
            - ${base-path}/internal/kernels/**
            - "!${base-path}/internal/kernels/gpu/backend/**" # which registers back ends by graph.Device
            - "!$test"
          list-mode: lax
          deny: *module
          allow:
            - github.com/layoutopt/layoutopt/formats$
            - github.com/layoutopt/layoutopt/internal/base/atomicfile$
            - github.com/layoutopt/layoutopt/internal/base/digests$
            - github.com/layoutopt/layoutopt/internal/base/pages$
            - github.com/layoutopt/layoutopt/internal/base/lists$
            - github.com/layoutopt/layoutopt/internal/base/panics$
            - github.com/layoutopt/layoutopt/internal/base/raw$
            - github.com/layoutopt/layoutopt/internal/base/sample$
            - github.com/layoutopt/layoutopt/internal/kernels/
        kernels-link-no-pass:
          files: ["${base-path}/kernels/**", "${base-path}/internal/host/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/layoutopt/layoutopt/gopt, desc: a kernel needs no plan}
            - {pkg: github.com/layoutopt/layoutopt/model, desc: a kernel needs no file}
            - {pkg: github.com/layoutopt/layoutopt/dispatch, desc: a kernel needs no graph runtime}
        dispatch-links-no-pass:
          files: ["${base-path}/dispatch/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/layoutopt/layoutopt/gopt, desc: no stage calls an earlier one}
        gpus-are-opted-into:
          files: ["${base-path}/*.go", "${base-path}/kernels/*.go", "${base-path}/dispatch/*.go", "${base-path}/internal/tune/**", "${base-path}/internal/engine/**", "${base-path}/internal/host/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/layoutopt/layoutopt/internal/kernels/gpu/backend$
            - github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog$
          deny:
            - {pkg: github.com/layoutopt/layoutopt/dispatch/, desc: a program imports the back ends that it wants}
            - {pkg: github.com/layoutopt/layoutopt/internal/kernels/gpu, desc: a program imports the back ends that it wants}
