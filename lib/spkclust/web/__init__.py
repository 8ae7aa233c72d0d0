"""The report and the review page, with the player, timeline and styles that they share."""
