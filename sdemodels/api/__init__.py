"""The statsmodels faces of a model and of a fit. They check, label and delegate."""
