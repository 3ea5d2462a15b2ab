"""The variation track's scores."""


rule embed:
    input:
        inputs_of("embed"),
    output:
        output_of("embed"),
    log:
        log_of("embed"),
    benchmark:
        log_of("embed", ".tsv")
    threads: threads_of("embed")
    resources:
        **resources_of("embed"),
    params:
        job=path_of("embed"),
    message:
        "Embedding {wildcards.name}"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule measure:
    input:
        inputs_of("measure"),
    output:
        output_of("measure"),
    log:
        log_of("measure"),
    benchmark:
        log_of("measure", ".tsv")
    threads: threads_of("measure")
    resources:
        **resources_of("measure"),
    params:
        job=path_of("measure"),
    message:
        "Measuring {wildcards.name}"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule score:
    input:
        inputs_of("score"),
    output:
        output_of("score"),
    log:
        log_of("score"),
    benchmark:
        log_of("score", ".tsv")
    threads: threads_of("score")
    resources:
        **resources_of("score"),
    params:
        job=path_of("score"),
    message:
        "Scoring {wildcards.name}"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"
