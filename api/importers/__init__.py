"""For `memstream import`: `files` opens a file, a reader makes events, `publishing` sends them."""
