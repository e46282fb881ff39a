"""The verdict, the life of an incident, and the sentence that reports it."""
