# Writes link.json, from the folder that holds it: Rscript link.R
library(MASS); library(survival); library(sandwich); library(nnet); library(jsonlite)
d <- read.csv("../design/terms.csv")
d$w <- 1 + d$k %% 4
d$site <- d$k %% 9
d$o <- cut(d$y, c(0, 1.2, 2.2, Inf), ordered_result = TRUE)
d$e <- d$k %% 3 > 0
tight <- list(epsilon = 1e-13)
logit <- glm(I(y > 1.5) ~ a + g, binomial, d, control = tight)
weighted_logit <- glm(I(y > 1.5) ~ a + g, quasibinomial, d, weights = w, control = tight)
count <- glm(round(y) ~ a + g + offset(log(x)), quasipoisson, d, control = tight)
weighted_count <- update(count, weights = w)
line <- lm(y ~ a + g, d)
weighted <- lm(y ~ a + g, d, weights = w)
ordinal <- polr(o ~ a + g, d, Hess = TRUE, control = list(reltol = 1e-14))
classes <- multinom(factor(o, ordered = FALSE) ~ a + g, d, reltol = 1e-14, trace = FALSE)

figures <- function(fit, v = vcov(fit), df = Inf, b = c(coef(fit), fit$zeta), aic = AIC(fit)) {
  se <- sqrt(diag(v))
  found <- list(estimate = unname(b), std_error = unname(se), pvalue = unname(2 * pt(-abs(b / se), df)), aic = aic)
  if (class(fit)[1] == "lm") found$rsquared <- c(summary(fit)$r.squared, summary(fit)$adj.r.squared)
  found
}
by_row <- function(fit) figures(fit, vcovHC(fit, "HC1"), 56, aic = NA)
by_site <- function(fit, ...) figures(fit, vcovCL(fit, d$site, type = "HC1"), 8, ...)
write_json(auto_unbox = TRUE, digits = I(9), na = "null", pretty = TRUE, path = "link.json", list(
  "R" = as.character(getRversion()),
  "line" = figures(line, df = 56),
  "offset" = figures(glm(y ~ a + g + offset(log(x)), gaussian, d), df = 56),
  "weighted" = by_row(weighted),
  "clustered" = by_site(line),
  "weighted and clustered" = by_site(weighted, aic = NA),
  "logit" = figures(logit),
  "weighted logit" = by_row(weighted_logit),
  "clustered logit" = by_site(logit),
  "weighted and clustered logit" = by_site(weighted_logit),
  "count" = figures(count, df = 56),
  "weighted count" = by_row(weighted_count),
  "clustered count" = by_site(count),
  "ordinal" = figures(ordinal),
  "clustered ordinal" = by_site(ordinal),
  "classes" = figures(classes, b = c(t(coef(classes)))),
  "censored" = figures(coxph(Surv(y, e) ~ a + g, d)),
  "clustered censored" = figures(coxph(Surv(y, e) ~ a + g, d, cluster = site)),
  "clustered ties" = figures(coxph(Surv(ceiling(2 * y), e & y > 1) ~ a + g + offset(log(x)), d, cluster = site))
))
