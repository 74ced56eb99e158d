from tests.support.postgresql import location, postgresql

__all__ = ["location", "postgresql"]
