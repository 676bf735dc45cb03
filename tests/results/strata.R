# Writes strata.csv and strata_survey.csv, from the folder that holds it: Rscript strata.R
# Last run with R 4.2.2 and survey 4.1.
library(survey)
set.seed(2)
n <- 960
d <- data.frame(stratum = rep(1:20, each = 48), psu = rep(1:4, each = 12, times = 20))
# Each stratum shifts both a and the response, which is variation that the design takes out.
d$a <- rnorm(20)[d$stratum] + rnorm(n)
d$b <- rnorm(n)
d$w <- runif(20, 1, 3)[d$stratum]
d$kept <- rbinom(80, 1, 0.6)[4 * (d$stratum - 1) + d$psu]
d$y <- d$a - 0.5 * d$b + rnorm(20)[d$stratum] + rnorm(n)
numbers <- sapply(d, is.double)
d[numbers] <- round(d[numbers], 2)
write.csv(d, "strata.csv", row.names = FALSE, quote = FALSE)
clustered <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
designs <- list(
  rows = svydesign(~1, strata = ~stratum, weights = ~w, data = d),
  clusters = clustered,
  subset = subset(clustered, kept == 1))
found <- lapply(names(designs), function(name) {
  fit <- svyglm(y ~ a + b, designs[[name]])
  mean <- svymean(~y, designs[[name]])
  data.frame(design = name, term = c("a", "b", "mean"), df = degf(designs[[name]]),
    estimate = c(coef(fit)[-1], coef(mean)), std_error = c(SE(fit)[-1], SE(mean)))
})
write.csv(do.call(rbind, found), "strata_survey.csv", row.names = FALSE, quote = FALSE)
