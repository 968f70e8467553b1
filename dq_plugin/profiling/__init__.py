"""What each column is. The rule is the macro `dq_profile`, so that SQL and Python cannot disagree."""

from dq_plugin.profiling.money import main_amount
from dq_plugin.profiling.profiles import ColumnProfile, Role, profile, protected

__all__ = ["ColumnProfile", "Role", "main_amount", "profile", "protected"]
