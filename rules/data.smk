"""Downloads, the split, and what each task asks for. All are quick, and run where Snakemake does."""


rule download:
    input:
        inputs_of("download"),
    output:
        output_of("download"),
    log:
        log_of("download"),
    benchmark:
        log_of("download", ".tsv")
    localrule: True
    params:
        job=path_of("download"),
    message:
        "Fetching the {wildcards.name} weights (progress: {log})"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule split:
    input:
        inputs_of("split"),
    output:
        output_of("split"),
    log:
        log_of("split"),
    benchmark:
        log_of("split", ".tsv")
    localrule: True
    params:
        job=path_of("split"),
    message:
        "Reading and splitting the {wildcards.name} data set"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule prepare:
    input:
        inputs_of("prepare"),
    output:
        output_of("prepare"),
    log:
        log_of("prepare"),
    benchmark:
        log_of("prepare", ".tsv")
    localrule: True
    params:
        job=path_of("prepare"),
    message:
        "Preparing the task {wildcards.name}"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"
