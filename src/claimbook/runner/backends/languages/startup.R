# R sources this file before a check's script or cells. It seeds the generator, observes whether random numbers are drawn
# and, for --assertions, records the outcome of each assertion in the script. It uses only the base package.

local({
  state_path <- Sys.getenv("CLAIMBOOK_R_STATE")
  assertions_path <- Sys.getenv("CLAIMBOOK_R_ASSERTIONS")
  seed <- as.integer(Sys.getenv("CLAIMBOOK_SEED"))
  # An R process that the script starts is not the script.
  Sys.unsetenv(c("R_TESTS", "CLAIMBOOK_R_STATE", "CLAIMBOOK_R_ASSERTIONS"))

  replace_binding <- function(name, value, namespace = baseenv()) {
    unlockBinding(name, namespace)
    assign(name, value, envir = namespace)
    lockBinding(name, namespace)
  }
  # Make the function `name` evaluate `code` in its own frame first, so that its callers and arguments are unchanged.
  prepend_code <- function(name, code, namespace = baseenv()) {
    patched <- get(name, envir = namespace)
    body(patched) <- call("{", code, body(patched))
    replace_binding(name, patched, namespace)
  }

  # Randomness. The sources are named as in a finding: "seeded", "fixed" and "unobserved".
  set.seed(seed)
  get_generator_state <- function() get0(".Random.seed", envir = globalenv(), inherits = FALSE)
  baseline <- get_generator_state()
  current_source <- "seeded"
  sources <- character()
  has_read_seed <- FALSE
  # These packages draw in other processes or from generators of their own.
  unobserved_packages <- c("dqrng", "torch", "reticulate", "rstan", "cmdstanr", "rjags", "processx", "future", "mirai",
                           "xgboost", "lightgbm", "duckdb", "openssl", "uuid", "JuliaCall", "rJava")
  list_randomness <- function() {
    if (!identical(get_generator_state(), baseline)) sources <<- union(sources, current_source)
    c(sources, if (has_read_seed) "seeded", if (any(unobserved_packages %in% loadedNamespaces())) "unobserved")
  }
  mark_unobserved <- function() {
    is_loading <- any(vapply(sys.calls(), function(call) identical(call[[1]], quote(runHook)), NA))
    if (!is_loading) sources <<- union(sources, "unobserved")
  }
  # A notebook's kernel has loaded some of those packages for itself, and keeps the functions that it imported.
  for (package in intersect(unobserved_packages, loadedNamespaces())) {
    unobserved_packages <- setdiff(unobserved_packages, package)
    namespace <- asNamespace(package)
    for (name in getNamespaceExports(package)) {
      is_own_function <- is.function(get0(name, namespace, inherits = FALSE))
      if (is_own_function) prepend_code(name, as.call(list(mark_unobserved)), namespace)
    }
  }
  original_set_seed <- set.seed
  check_seed <- seed
  replace_binding("set.seed", function(seed, ...) {
    force(seed)
    list_randomness()
    original_set_seed(seed, ...)
    baseline <<- get_generator_state()
    current_source <<- if (is.null(seed) || isTRUE(seed[1] == check_seed)) "seeded" else "fixed"
    invisible(NULL)
  })
  for (name in c("system", "system2", "pipe")) prepend_code(name, as.call(list(mark_unobserved)))
  observe_variable <- function(name) if ("CLAIMBOOK_SEED" %in% name) has_read_seed <<- TRUE
  prepend_code("Sys.getenv", as.call(list(observe_variable, quote(x))))
  setHook(packageEvent("parallel", "onLoad"), function(...) {
    namespace <- asNamespace("parallel")
    if (exists("mcfork", namespace)) prepend_code("mcfork", as.call(list(mark_unobserved)), namespace)
  })
  write_state <- function(...) writeLines(unique(list_randomness()), state_path)
  options(claimbook.list_randomness = list_randomness, claimbook.write_state = write_state)
  reg.finalizer(globalenv(), write_state, onexit = TRUE)

  if (nzchar(assertions_path)) {
    sys.source(Sys.getenv("CLAIMBOOK_R"), findings <- new.env())
    format_call <- function(call) paste(trimws(deparse(call, width.cutoff = 500L, control = NULL)), collapse = " ")
    is_assertion <- function(call) {
      callee <- call[[1]]
      if (is.call(callee) && identical(callee[[1]], quote(`::`))) callee <- callee[[3]]
      is.name(callee) && grepl("^(stopifnot$|expect(_|$)|fail$|succeed$)", as.character(callee))
    }
    list_assertions <- function(node) {
      if (!is.call(node) && !is.expression(node)) return(character())
      children <- lapply(seq_along(node), function(index) if (is.call(node[[index]])) list_assertions(node[[index]]))
      c(if (is.call(node) && is_assertion(node)) format_call(node), unlist(children))
    }
    # R reports a syntax error itself when it reaches it.
    script_assertions <- list_assertions(tryCatch(parse(assertions_path, keep.source = FALSE), error = function(e) NULL))
    recorded <- character()
    # Record the innermost of `calls` that is an assertion in the script. One in another file is not recorded.
    record_assertion <- function(calls, has_passed) {
      texts <- intersect(vapply(Filter(is_assertion, rev(calls)), format_call, ""), script_assertions)
      if (length(texts) && !paste(has_passed, texts[1]) %in% recorded) {
        recorded <<- c(recorded, paste(has_passed, texts[1]))
        findings$.claimbook_write(assertion = has_passed, name = texts[1])
      }
    }

    # stopifnot calls `stop` only for a condition that is not TRUE, and not for an error in evaluating one.
    record_stopifnot <- function(has_passed, frame_index) {
      calls <- Filter(is_assertion, as.list(sys.calls())[seq_len(frame_index)])
      # With `exprs`, stopifnot calls itself.
      is_nested <- length(calls) > 1 && any(c("exprs", "exprObject") %in% names(calls[[length(calls) - 1]]))
      record_assertion(calls[length(calls) - is_nested], has_passed)
    }
    prepend_code("stopifnot", bquote({
      .frame_index <- sys.nframe()
      stop <- function(...) {
        .(record_stopifnot)(FALSE, .frame_index)
        base::stop(...)
      }
      on.exit(if (is.null(returnValue(FALSE))) .(record_stopifnot)(TRUE, .frame_index))
    }))

    record_expectation <- function(expectation) {
      if (inherits(expectation, c("expectation_success", "expectation_failure"))) {
        record_assertion(as.list(sys.calls()), inherits(expectation, "expectation_success"))
      }
    }
    setHook(packageEvent("testthat", "onLoad"), function(...) {
      prepend_code("exp_signal", as.call(list(record_expectation, quote(exp))), asNamespace("testthat"))
    })
  }
})
