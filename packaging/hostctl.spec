# packaging/rpm builds this. rpmbuild finds the C library's version in the program, and requires it.
%global _binary_payload w6.gzdio

Name: hostctl
Version: %{release_version}
Release: 1
Summary: Compiles Salt trees in a WebAssembly sandbox, and applies them
License: Apache-2.0
Recommends: ca-certificates
Suggests: git-core, gnupg2, openssh-clients

%description
hostctl renders and applies Salt's states and pillar. It can take the place of
Salt's master and minion, and can be installed beside them.

%install
mv %{staged} %{buildroot}/usr
gzip -9n %{buildroot}/usr/share/man/man1/*

%post -f %{_sourcedir}/postinst

%preun -f %{_sourcedir}/prerm

%files
/usr/bin/hostctl
/usr/lib/hostctl
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
/usr/share/man/man1/*
/usr/share/doc/hostctl
