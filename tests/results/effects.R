# Writes effects.csv and effects.json, from the folder that holds it: Rscript effects.R
library(survey); library(survival)
set.seed(1)
n <- 600
d <- data.frame(site = rep(1:60, each = 10), b = rnorm(n), g = sample(c("u", "v", "w"), n, TRUE))
d$a <- rnorm(60)[d$site] + rnorm(n)
d$w <- runif(n, 1, 5)
d$y <- d$a - 0.5 * d$b + (d$g == "v") + 0.7 * rnorm(60)[d$site] + rnorm(n)
d$time <- ceiling(3 * exp(d$y / 3))
d$seen <- rbinom(n, 1, 0.7)
numbers <- sapply(d, is.double)
d[numbers] <- round(d[numbers], 2)
write.csv(d, "effects.csv", row.names = FALSE, quote = FALSE)
designs <- list(
  weighted = svydesign(~1, weights = ~w, data = d),
  clustered = svydesign(~site, weights = rep(1, n), data = d),
  both = svydesign(~site, weights = ~w, data = d))
found <- lapply(designs, function(design) {
  fit <- svyglm(y ~ a + b + g, design)
  errors <- SE(fit)
  # With clusters, our errors are the jackknife's.
  if (anyDuplicated(design$cluster[[1]])) {
    refit <- function(weights, data) lm.wfit(model.matrix(fit), data$y, weights)$coefficients
    errors <- SE(withReplicates(as.svrepdesign(design, type = "JK1"), refit))
  }
  list(estimate = unname(coef(fit)[-1]), std_error = unname(errors[-1]))
})
ranked <- concordance(Surv(time, seen) ~ a, d, weights = w, cluster = site)
found$concordance <- c(ranked$concordance, sqrt(ranked$var))
found$versions <- sapply(c("survey", "survival"), function(x) format(packageVersion(x)))
jsonlite::write_json(found, "effects.json", digits = 10)
