"""The tests for harm: losses, what they are with no harm, the scan that confirms, and the bounds that clear."""
