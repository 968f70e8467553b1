"""The errors that the plugin raises. A message names the object and the remedy, in a line or two."""


class DqError(Exception):
    """Base of every error that the plugin raises on purpose."""


class DataError(DqError, ValueError):
    """A table, column, value or file cannot be used as asked."""


class SettingError(DqError, ValueError):
    """An argument or setting is wrong, whatever the data."""


class ModelError(DqError):
    """A model is missing, cannot be converted, or is past a limit."""


class DatabaseError(DqError):
    """The database file is locked, corrupt or too new, or holds a user's object of a name that we need."""
