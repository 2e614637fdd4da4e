"""The folders api, cli, client, common, graphs, server and store mirror the packages. The others test several together.

jobs            whole jobs, on our server and on `langgraph dev`
access          keys, owners and limits, on every route
cluster         Postgres, Redis and several processes, under faults
conformance     the Agent Protocol, on our server and on `langgraph dev`
providers       each provider's real client, against a strict stand-in
compatibility   the promises of the last release
formats         a recorded store of each format
bench, deploy, docs, examples     what the repository's folder of that name holds
support         what tests share: hosts, the scripted model, the test projects and fixtures
"""
