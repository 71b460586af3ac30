# packaging/rpm builds this.
%global _binary_payload w1.gzdio

Name: hostctl-python
Version: %{release_version}
Release: 1
Summary: Python and Salt's own modules, as a WebAssembly plugin for hostctl
# licences.txt has the licence of each part.
License: Apache-2.0 AND PSF-2.0 AND LicenseRef-Bundled
Requires: hostctl = %{version}-%{release}
# The plugin runs in hostctl's sandbox, and uses none of the system's libraries.
AutoReqProv: no

%description
With this plugin, hostctl runs the Python in a Salt tree, and those of Salt's
own modules that it has no native form of.

%install
mv %{staged} %{buildroot}/usr

%files
/usr/lib/hostctl/plugins
%dir /usr/share/doc/hostctl-python
%license /usr/share/doc/hostctl-python/licences.txt
