"""What the server and the API both need. It knows nothing of jobs or of LangChain."""
