UPDATE $watches SET since = since
