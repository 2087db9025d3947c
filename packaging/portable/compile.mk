# Compiles the portable executable.  build-aux/portable runs this file and sets
# TOP, TOOLS, VERSION and the compiler.  configure is not used, because it
# requires the libraries to be installed on the build machine.

CPPFLAGS = -D_GNU_SOURCE -D_FORTIFY_SOURCE=2 -DHAVE_JANSSON -DHAVE_UCX \
	-DOPENSSL_IS_LINKED \
	-DPACKAGE_NAME='"pmix_condor_launch"' \
	-DPACKAGE_STRING='"pmix_condor_launch $(VERSION)"' \
	-iquote $(TOP)/src -iquote $(TOP)/packaging/portable -I$(TOP)/include \
	-isystem $(TOOLS)/include
CFLAGS = -std=c11 -O2 -pthread -fPIC -fstack-protector-strong -Wall \
	-ffunction-sections -ffile-prefix-map=$(TOP)/=
LDFLAGS = -pthread -s -Wl,-z,relro,-z,now,-z,defs,-z,noexecstack

sources = $(wildcard $(TOP)/src/*/*.c $(TOP)/src/job/*/*.c \
		     $(TOP)/launcher/*.c)
objects = $(sources:$(TOP)/%.c=obj/%.o)
portable = packaging/portable

launcher.so: $(objects) obj/$(portable)/silence_pmix_warning.o \
		 $(TOP)/$(portable)/exports.map
	$(CC) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) \
		-Wl,--version-script=$(filter %.map,$^) -L$(TOOLS)/lib \
		-lpmix -lhwloc -levent_core -lssl -lcrypto -ljansson -ldl

parts.a: $(filter obj/src/%,$(objects))
	rm -f $@
	$(AR) rcs $@ $^

# Dropping unused functions spares the stub the libraries that they call.
stub: obj/$(portable)/stub.o obj/$(portable)/embedded.o table.s parts.a
	$(CC) $(LDFLAGS) -o $@ $^ -ldl -Wl,--gc-sections \
		-Wl,--export-dynamic-symbol=accept,--export-dynamic-symbol=shutdown \
		-Wl,--export-dynamic-symbol=read

obj/%.o: $(TOP)/%.c $(TOP)/configure.ac $(TOP)/$(portable)/compile.mk
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)
