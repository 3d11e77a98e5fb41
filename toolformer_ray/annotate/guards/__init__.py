"""What `guided` asks of a call besides its gain. No guard knows which proposer made the call."""
