# PyIceberg, Trino and Spark read the lake from an S3 server, and the store fails at random steps. It installs some 4 GB, so CI leaves it out.
# LAKE_ARGS takes more flags, such as -run 'Cluster/tpch'.
.PHONY: lake-test
lake-test: build
	. scripts/tools.sh && \
	{ [ -x "$$tools_dir/iceberg/bin/weed" ] || conda_install iceberg pyiceberg pyarrow seaweedfs; } && \
	{ [ -x "$$tools_dir/spark/bin/python" ] || conda_install spark pyspark openjdk=17; } && \
	{ [ -d "$$tools_dir/trino/opt/trino-server" ] || conda_install trino trino-server=434; } && \
	YODA_TEST_LAKE_TOOLS="$$tools_dir" YODA_TEST_BINARY="$(CURDIR)/bin/yoda-proxy" go test -count 1 -v -timeout 40m ./conformance/lake -lake-steps 400 $(LAKE_ARGS)
