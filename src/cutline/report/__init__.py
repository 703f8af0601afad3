"""A study as one web page. `facts` is what goes in, `page` puts it together, and the rest are its parts."""
