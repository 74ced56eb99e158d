from tests.support.browser import browser, prefix, tab, window

__all__ = ["browser", "prefix", "tab", "window"]
