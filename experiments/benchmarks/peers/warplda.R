# text2vec's WarpLDA, a few sweeps at a time. samplers.py describes the arguments and the orders.
# Its public fit_transform gives only the last sample, and then infers every document anew, so this calls the steps inside it.

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
topics <- as.integer(arguments[2])
set.seed(as.integer(arguments[6]))

input <- file(file.path(folder, "tokens"), "rb")
shape <- readBin(input, "integer", 2)
lengths <- readBin(input, "integer", shape[1])
words <- readBin(input, "integer", sum(lengths))
close(input)
counts <- Matrix::sparseMatrix(
  rep(seq_along(lengths), lengths), words + 1L, x = 1, dims = shape, dimnames = list(NULL, seq_len(shape[2]))
)

priors <- as.numeric(arguments[3:4])
steps <- text2vec::LDA$new(topics, priors[1], priors[2])$.__enclos_env__$private
steps$ptr <- text2vec:::warplda_create(topics, priors[1], priors[2])
steps$init_model_dtm(counts)

orders <- file("stdin", "r")
sums <- 0L
repeat {
  cat("ready\n")
  flush(stdout())
  order <- scan(orders, "", nlines = 1, quiet = TRUE)
  if (!length(order)) break
  switch(order[1],
    sweep = for (sweep in seq_len(as.integer(order[2]))) {
      steps$run_iter_doc()
      steps$run_iter_word()
    },
    add = sums <- sums + text2vec:::warplda_get_topic_word_count(steps$ptr),
    write = {
      writeBin(as.integer(sums), file.path(folder, "sums"))
      sums <- 0L
    }
  )
}
