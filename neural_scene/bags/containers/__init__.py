"""Readers that reduce each kind of bag file to the same thing: topics, and blocks of messages.

The usual libraries refuse a file that was cut off and allocate whatever size a record claims, so the
record structure is read here.
"""
