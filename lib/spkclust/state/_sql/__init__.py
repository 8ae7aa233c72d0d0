"""All the SQL there is. `state.store.Store` puts these parts together."""
