# An archive for this machine's platform: the binary, the manual, systemd units, alert rules, a dashboard and shell completion.
DIST := yoda-proxy-$(shell go env GOOS)-$(shell go env GOARCH)
.PHONY: dist
dist:
	rm -rf dist/$(DIST) && mkdir -p dist/$(DIST)/completion
	go build -ldflags='-s -w' -o dist/$(DIST)/yoda-proxy ./cmd/yoda-proxy
	for shell in bash zsh fish; do dist/$(DIST)/yoda-proxy completion $$shell >dist/$(DIST)/completion/yoda-proxy.$$shell; done
	cp -r README.md CHANGELOG.md docs packaging/* dist/$(DIST)/
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)
