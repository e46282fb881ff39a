"""The one error that users are meant to see."""


class UserError(Exception):
    """A mistake in settings, input or surroundings. The message names the cause and the fix."""
