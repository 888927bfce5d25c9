"""The `covariates` check: columns, such as the hospital, that predict the label."""
