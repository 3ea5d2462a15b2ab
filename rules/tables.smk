"""The tables have fixed names, so this rule has no wildcards. Its first output says which plan they belong to."""

(TABLES,) = PLAN.of("tables")


rule tables:
    input:
        [in_output(path) for path in TABLES.inputs],
    output:
        in_output(TABLES.path),
        [in_output(path) for path in TABLES.fixed_outputs],
    log:
        in_output(TABLES.log),
    benchmark:
        in_output(Path(TABLES.log).with_suffix(".tsv"))
    localrule: True
    params:
        job=TABLES.path,
    message:
        "Writing the tables"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"
