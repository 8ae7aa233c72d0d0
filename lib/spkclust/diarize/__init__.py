"""Who spoke when: subsegments of one speaker, their clustering, and turns again from the labels."""
