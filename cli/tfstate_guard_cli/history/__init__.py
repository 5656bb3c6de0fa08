"""`history`, `diff` and `backtest`."""
