"""The commands that only read: `backtest`, `history`, `status`, `show` and `report`."""
