"""What a user holds after a fit: labelled tables, reports and plots."""
