# The bash completion, the portable executable and the binary packages; see
# docs/install.md.

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/pmix_condor_launch
end_to_end_tests += test/e2e/completion.t

EXTRA_DIST += build-aux/portable packaging/debian packaging/package \
	packaging/install-docs packaging/portable-rpm \
	packaging/pmix_condor_launch.spec.in packaging/portable test/packages

.PHONY: portable portable-rpm deb rpm
portable:
	$(srcdir)/build-aux/portable _build/portable

portable-rpm:
	$(srcdir)/packaging/portable-rpm _build

deb rpm: dist
	$(srcdir)/packaging/package $@ $(distdir).tar.gz _build/packages
