# Functions that record the findings of a check. Load them with source(Sys.getenv("CLAIMBOOK_R")).
# Each appends one JSON line to the file $CLAIMBOOK_FINDINGS. They need no package.

.claimbook_json <- local({
  encode_string <- function(text) {
    codes <- utf8ToInt(if (validUTF8(text) && Encoding(text) != "latin1") text else enc2utf8(text))
    characters <- intToUtf8(codes, multiple = TRUE)
    needs_escape <- codes < 32 | codes == 34 | codes == 92
    characters[needs_escape] <- sprintf("\\u%04x", codes[needs_escape])
    paste0('"', paste(characters, collapse = ""), '"')
  }
  encode_scalar <- function(x) {
    if (is.object(x)) x <- as.character(x)
    if (is.double(x) && is.nan(x)) return("NaN")
    if (is.na(x)) return("null")
    if (is.logical(x)) return(if (x) "true" else "false")
    if (!is.numeric(x)) return(encode_string(as.character(x)))
    if (is.infinite(x)) return(if (x > 0) "Infinity" else "-Infinity")
    # The shortest of these that reads back as the same double is what the author typed, if it was typed.
    candidates <- sprintf(c("%.15g", "%.17g"), as.double(x))
    if (as.double(candidates[1]) == x) candidates[1] else candidates[2]
  }
  encode <- function(x) {
    if (!is.list(x)) return(encode_scalar(x))
    items <- vapply(x, encode, "")
    if (is.null(names(x))) return(paste0("[", paste(items, collapse = ", "), "]"))
    paste0("{", paste0(vapply(names(x), encode_string, ""), ": ", items, collapse = ", "), "}")
  }
  encode
})

.claimbook_write <- function(...) {
  fields <- Filter(Negate(is.null), list(...))
  for (key in names(fields)) {
    if (!is.list(fields[[key]]) && length(fields[[key]]) != 1) {
      stop(sprintf("`%s` must have length 1, not %d", key, length(fields[[key]])), call. = FALSE)
    }
  }
  list_randomness <- getOption("claimbook.list_randomness")
  if (!is.null(list_randomness)) fields[["_randomness"]] <- as.list(list_randomness())
  line <- .claimbook_json(fields)
  connection <- file(Sys.getenv("CLAIMBOOK_FINDINGS"), "ab")
  on.exit(close(connection))
  writeLines(line, connection, useBytes = TRUE)
  invisible(NULL)
}

# Record the number `x`. The target is `equals` with `within`; or `above`, `below` or both; or `printed`.
claimbook_value <- function(name, x, equals = NULL, within = NULL, above = NULL, below = NULL, printed = NULL,
                            claim = NULL) {
  if (!is.numeric(x) || length(x) != 1) stop("`x` must be one number")
  # An argument is NULL if it is a misspelt element of a list, and the finding must not silently lose its target.
  for (key in intersect(names(match.call()), c("equals", "within", "above", "below", "printed"))) {
    if (is.null(get(key))) stop(sprintf("`%s` is NULL", key))
  }
  .claimbook_write(name = name, value = as.double(x), equals = equals, within = within, above = above, below = below,
                   printed = printed, claim = claim)
}

# Record a finding that holds if `condition` is TRUE, and fails if it is FALSE.
claimbook_expect <- function(name, condition, claim = NULL) {
  if (!isTRUE(condition) && !isFALSE(condition)) stop("`condition` must be TRUE or FALSE. For a vector, use all()")
  .claimbook_write(name = name, expect = isTRUE(condition), claim = claim)
}

# Record that something can happen. It holds if `condition` is TRUE under any seed, and never fails.
claimbook_example <- function(name, condition, claim = NULL) {
  if (!isTRUE(condition) && !isFALSE(condition)) stop("`condition` must be TRUE or FALSE. For a vector, use any()")
  .claimbook_write(name = name, example = isTRUE(condition), claim = claim)
}

# Record a data frame or a matrix. Row names other than numbers become the first column.
claimbook_table <- function(name, table, claim = NULL) {
  table <- as.data.frame(table, stringsAsFactors = FALSE)
  if (is.character(attr(table, "row.names"))) table <- cbind(row = rownames(table), table)
  rows <- lapply(seq_len(nrow(table)), function(index) unname(lapply(table, function(column) column[[index]])))
  .claimbook_write(name = name, table = rows, columns = as.list(names(table)), claim = claim)
}

# Record a figure: code that draws, a ggplot2 or lattice object, or the path of an SVG, PNG or JPEG file.
claimbook_figure <- function(name, figure, width = 7, height = 5, claim = NULL) {
  path <- tempfile("figure", dirname(Sys.getenv("CLAIMBOOK_FINDINGS")), ".svg")
  grDevices::svg(path, width = width, height = height)
  device <- grDevices::dev.cur()
  tryCatch(if (inherits(figure, c("ggplot", "trellis"))) print(figure), finally = grDevices::dev.off(device))
  if (is.character(figure) && length(figure) == 1) path <- normalizePath(figure, mustWork = TRUE)
  .claimbook_write(name = name, figure = path, claim = claim)
}
