"""Runs one study: the file given by --configfile, or else config.yaml. docs/architecture.md explains the design."""


include: "workflow/common.smk"


rule all:
    input:
        FINAL,
    default_target: True


include: "rules/data.smk"
include: "rules/generate.smk"
include: "rules/score.smk"
include: "rules/physics.smk"
include: "rules/tables.smk"
include: "rules/report.smk"


onstart:
    start()


onsuccess:
    launch.print_summary(PLAN)


onerror:
    explain_failure()
