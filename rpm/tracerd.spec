# Packages the tarball of `./run dist`: RHEL 8 and 9 have no Zydis, and too old a GLib.
%global debug_package %{nil}
%global _build_id_links none
# The bundled libraries stay as they were published.
%global __os_install_post %{nil}
%global private_dir %{_prefix}/lib/tracerd
%global unit_dir %{_prefix}/lib/systemd/system
# The bundled libraries are neither offered to other packages nor asked of them.
%global __provides_exclude_from ^%{private_dir}/
%global __requires_exclude_from ^%{private_dir}/
%global __requires_exclude ^lib([^cdmprt]|cap|dw)

Name:           tracerd
Version:        0.1.0
Release:        1
Summary:        Memory access tracer for running x86-64 programs
License:        LicenseRef-Proprietary
Group:          Development/Tools
Source0:        tracerd-%{version}-x86_64.tar.gz
Source1:        tracerd.service.in
Source2:        tracerd.socket
Source3:        tracerd.sysusers
ExclusiveArch:  x86_64
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
Requires:       /usr/bin/kill
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd

%description
Attaches to a running process, or launches one, and records every instruction
and memory access, including each lane of a gather or scatter. The program
needs no rebuild, and runs on when the trace ends.

This package has the system service, the client trace-attach, and trace-report,
which analyses traces and exports them to simulators.

%package libs
Summary:        Library that reads tracerd's traces
Group:          System Environment/Libraries

%description libs
Delivers the instructions, accesses and events of a trace to simulators and
analyses. This package also has the libraries that tracerd bundles.

%package devel
Summary:        Header of the library that reads tracerd's traces
Group:          Development/Libraries
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The header, the pkg-config file and the manual of the library that delivers the
instructions, accesses and events of a trace to simulators and analyses.

%prep
%setup -q -n tracerd-%{version}-x86_64

%build
sed 's|@bindir@|%{_bindir}|' %{SOURCE1} >tracerd.service
sed -i 's|^prefix=.*|prefix=%{_prefix}|; s|^libdir=.*|libdir=%{_libdir}|' lib/pkgconfig/tracerd.pc

%install
install -d %{buildroot}%{_libdir} %{buildroot}%{_prefix}/lib
cp -a bin include share %{buildroot}%{_prefix}
cp -a lib/libtracerd.so* lib/pkgconfig %{buildroot}%{_libdir}
cp -a lib/tracerd %{buildroot}%{private_dir}
chmod 755 %{buildroot}%{private_dir}/*
gzip -9n %{buildroot}%{_mandir}/man*/*
install -Dm644 share/doc/tracerd/examples/tracerd.conf %{buildroot}%{_sysconfdir}/tracerd.conf
install -Dm644 -t %{buildroot}%{unit_dir} tracerd.service %{SOURCE2}
install -Dm644 %{SOURCE3} %{buildroot}%{_prefix}/lib/sysusers.d/tracerd.conf

# systemd's macros are spelt out, because Debian's rpm lacks them.
%post
systemd-sysusers tracerd.conf || :
if [ $1 -eq 1 ]; then
    systemctl --no-reload preset tracerd.socket >/dev/null 2>&1 || :
fi

%preun
if [ $1 -eq 0 ]; then
    systemctl --no-reload disable --now tracerd.socket tracerd.service >/dev/null 2>&1 || :
fi

%postun
systemctl daemon-reload >/dev/null 2>&1 || :
if [ $1 -ge 1 ]; then
    systemctl try-restart tracerd.service >/dev/null 2>&1 || :
fi

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%config(noreplace) %{_sysconfdir}/tracerd.conf
%{_bindir}/trace-attach
%{_bindir}/trace-report
%{_bindir}/tracerd
%{unit_dir}/tracerd.service
%{unit_dir}/tracerd.socket
%{_prefix}/lib/sysusers.d/tracerd.conf
%{_datadir}/bash-completion/completions/*
%{_datadir}/zsh/site-functions/*
%{_mandir}/man[1578]/*
%doc %{_datadir}/doc/tracerd/*.md
%doc %{_datadir}/doc/tracerd/examples

%files libs
%{_libdir}/libtracerd.so.*
%{private_dir}
%dir %{_datadir}/doc/tracerd
%license %{_datadir}/doc/tracerd/third-party

%files devel
%{_includedir}/tracerd.h
%{_libdir}/libtracerd.so
%{_libdir}/pkgconfig/tracerd.pc
%{_mandir}/man3/*

%changelog
* Fri Dec 25 2026 tracerd maintainers <maintainers@tracerd.example> - 0.1.0-1
- Initial release.
