"""What lies behind the door: other modes, proxies, written arrays, and input to be converted."""
