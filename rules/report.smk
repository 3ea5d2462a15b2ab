"""The report's page has a fixed name too. Its figures, tables and sounds are no declared outputs."""

(REPORT,) = PLAN.of("report")


rule report:
    input:
        [in_output(path) for path in (TABLES.path, *TABLES.fixed_outputs)],
    output:
        in_output(REPORT.path),
        [in_output(path) for path in REPORT.fixed_outputs],
    log:
        in_output(REPORT.log),
    benchmark:
        in_output(Path(REPORT.log).with_suffix(".tsv"))
    localrule: True
    params:
        job=REPORT.path,
    message:
        "Writing the report"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"
