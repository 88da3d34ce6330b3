"""`mux serve`: the JSON API, its event stream, and the page that shows them."""
