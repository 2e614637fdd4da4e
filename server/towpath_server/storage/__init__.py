"""The tables, as plain functions over a transaction, and LangGraph's saver and store on top of them."""
