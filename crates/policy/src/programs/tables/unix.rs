//! Shell utilities, and tools for text and files.

use crate::programs::row::Class::*;
use crate::programs::row::{Row, row};

/// Programs whose operands are lost, with all that is under them.
pub(crate) const DESTROY_OPERANDS: &str = "rm unlink shred srm wipe truncate trash trash-put rimraf git:rm";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("date", "-s|--set", Ask("sets the clock"), "date -s tomorrow"),
    row("hostname", "*", Ask("renames the machine"), "hostname other"),
    row("printenv", "*KEY*|*TOKEN*|*SECRET*|*PASS*|*CREDENTIAL*", Ask("prints a secret"), "printenv API_KEY"),
    row("printenv", "* $", Text, "printenv PATH"),
    row("ss", "-K|--kill", Ask("closes connections"), "ss -K"),
    row("alias", "$", Text, "alias"),
    row("hash", "-p", Unknown, "hash -p ./x ls"),
    row("echo printf true false : pwd sleep wait exit return break continue seq yes expr basename dirname tr \
         which whereis type hash whoami id groups uname arch hostname date cal uptime nproc free getconf \
         locale tty tput clear jobs dirs times umask ulimit shopt ps pgrep pidof pstree lsof ss netstat lscpu \
         lsblk lsb_release sw_vers vmstat top factor numfmt uuidgen sync disown help test [", "", Text,
        "echo \"---\""),
    row("man", "-P|-H|--pager|--html", Unknown, "man -P ./x ls"),
    row("getent", "shadow|gshadow", Ask("prints secrets"), "getent shadow"),
    row("man apropos whatis bc", "", Query, "man ls"),
    row("ls dir vdir tree exa eza lsd du df dust stat file realpath readlink namei getfacl lsattr findmnt", "", List,
        "ls -la src"),
    row("less more", "*+*", Unknown, "less '+!make' notes"),
    row("cat tac nl head tail less more bat batcat wc cut paste join comm sort shuf fold fmt pr column colrm \
         expand unexpand rev od hexdump strings cmp diff diff3 sdiff colordiff diffstat md5sum md5 sha1sum \
         sha224sum sha256sum sha384sum sha512sum shasum b2sum b3sum cksum sum base64 base32 iconv tsort zcat \
         bzcat xzcat zstdcat zipinfo cloc tokei scc nm ldd objdump readelf size c++filt addr2line xmllint \
         identify", "", Read, "head -n 40 README.md"),
    row("uniq xxd", "", Filter, "uniq -c names.txt"),
    row("rg", "--files|--type-list", List, "rg --files src"),
    row("fd", "-x|-X|--exec|--exec-batch", Unknown, "fd --exec=./x"),
    row("sed", "-f|--file", Unknown, "sed -f edits.sed notes"),
    row("awk", "-f|--file|-E|--exec|-i|--include|-l|--load|-o|-p|-d", Unknown, "awk -f report.awk data"),
    row("sed yq", "-i|--in-place|--inplace", Rewrite, "sed -i s/a/b/ notes.txt"),
    row("yq", "e|eval|ea|eval-all", Search, "yq eval .name app.yaml"),
    row("grep egrep fgrep zgrep rg ag ack fd sed awk jq yq", "", Search, "grep -rn .env src"),
    // Ordinary writes.
    row("mktemp", "", Query, "mktemp -d"),
    row("mkdir touch tee rmdir mkfifo dos2unix unix2dos", "", Write, "mkdir -p src/parser"),
    row("chmod", "-R|--recursive|--reference", Ask("changes many files' permissions"), "chmod -R 755 ."),
    row("chmod", "*+x|u+w|u+rw|u+rwx|755|0755|644|0644|600|700|664|775", Mode, "chmod +x run.sh"),
    row("chmod chown chgrp chattr setfacl setcap", "", Ask("changes who may use files"), "chmod 777 run.sh"),
    row("cp", "-s|-l|--link|--symbolic-link", Link, "cp -l a b"),
    row("cp", "", Copy, "cp -r a b"),
    row("mv", "", Move, "mv a b"),
    row("ln", "", Link, "ln -s a b"),
    // Archives and patches name their own targets, which the policy cannot see.
    row("tar", "--remove-files|--recursive-unlink", Deny("deletes files recursively"),
        "tar -cf a.tar --remove-files src"),
    row("tar", "-x|--extract|--get|--delete|-r|-u|-A|-c|--create", Unknown, "tar -xf a.tar"),
    row("tar", "-t|--list", Read, "tar -tzf a.tgz"),
    row("tar", "tf|tvf|tzf|tzvf|tvzf|ztf|ztvf|tjf|tJf", Read, "tar tf a.tar"),
    row("unzip", "-l|-t|-p|-Z", Read, "unzip -l a.zip"),
    row("gzip gunzip bzip2 xz zstd", "-c|-l|-t|--stdout|--list|--test", Read, "gzip -dc log.gz"),
    // Deleting.
    row("rm", "-r|-R|-f|--recursive|--force", Deny("deletes recursively or by force"), "rm -fr build"),
    row("rimraf shred srm wipe", "", Deny("destroys files"), "shred -u notes.txt"),
    row("rm unlink trash trash-put", "", Ask("deletes files"), "rm notes.txt"),
    row("dd", "*=* of=/dev/sd*|of=/dev/nvme*|of=/dev/vd*|of=/dev/disk*|of=/dev/mmc*",
        Deny("destroys a disk's contents"), "dd if=a.img of=/dev/sdb"),
    row("truncate dd", "", Ask("overwrites data"), "truncate -s 0 app.log"),
    row("rsync",
        "--delete|--del|--delete-before|--delete-during|--delete-after|--delete-excluded|--remove-source-files",
        Deny("deletes files recursively"), "rsync -a --delete a/ b/"),
];
