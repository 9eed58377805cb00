"""Fitting, model choice, goodness of fit, typicality and forecasts."""
