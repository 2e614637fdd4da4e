"""Work that falls due with time: crons, expiry and webhooks."""
