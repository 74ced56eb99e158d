"""Forecasts waits from a site's own history and its queue. docs/when.md describes the method.

`lanes` sorts runs by what they compete for. `pool` follows one lane through time, and `signals` describes what a job
finds there. `forest` finds past jobs that found much the same, and `forecaster` reads the forecast off their waits.
`live` and `backtest` ask it. This is the only package that imports numpy, so import it only once there is a history.
"""
