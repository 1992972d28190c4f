# shellcheck shell=bash
# For files that put the Debian package in place of the installed build. Load it after service.

setup_file() {
	tar -tf /mnt/job/product.tar | sed -n 's|^\.\(.*[^/]\)$|\1|p' | xargs rm -f
	! id numapin &>/dev/null || userdel numapin
	write_conf
}

teardown_file() {
	! dpkg -s numapin &>/dev/null || dpkg --purge numapin
	tar -C / --no-overwrite-dir --keep-directory-symlink -xf /mnt/job/product.tar
	systemctl daemon-reload
}

# install_package [TREE]
install_package() { dpkg --force-confold --install "${1:-$BUILD}"/deb/numapin_*.deb; }
