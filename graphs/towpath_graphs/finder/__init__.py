"""How the finder cuts files into passages and ranks them."""
