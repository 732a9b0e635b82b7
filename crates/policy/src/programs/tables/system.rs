//! Programs that reach the network, other processes or the machine itself.

use crate::programs::row::Class::*;
use crate::programs::row::{Row, row};

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("curl wget http https xh aria2c ssh scp sftp ftp rsync rclone nc ncat netcat socat telnet ping ping6 \
         traceroute dig nslookup host whois nmap lynx w3m mail sendmail ngrok", "", Network,
        "curl https://example.com"),
    row("openssl", "s_client|s_server", Network, "openssl s_client -connect example.com:443"),
    row("terraform tofu pulumi cdk", "destroy", Deny("destroys infrastructure"), "terraform destroy"),
    row("gh", "repo|release delete", Deny("deletes published work"), "gh repo delete acme/web"),
    row("gh glab aws gcloud gsutil az kubectl oc helm terraform tofu pulumi cdk ansible ansible-playbook \
         vercel netlify fly flyctl heroku firebase wrangler serverless vault op hg svn", "",
        Ask("acts on a remote service"), "kubectl get pods"),
    row("psql mysql mariadb mongo mongosh redis-cli dropdb createdb pg_dump pg_restore", "",
        Ask("acts on a database server"), "psql -c 'select 1'"),
    row("docker podman docker-compose nerdctl buildah vagrant", "", Ask("controls containers outside the sandbox"),
        "docker ps"),
    row("kill", "*%*|*$! *%*|*$!...", Text, "kill %1"),
    row("kill pkill killall fuser renice", "", Ask("acts on other processes"), "pkill node"),
    row("mkfs mke2fs mkswap wipefs fdisk sfdisk parted blkdiscard", "", Deny("destroys a disk's contents"),
        "mkfs.ext4 disk.img"),
    row("shutdown reboot halt poweroff", "", Deny("stops the machine"), "reboot"),
    row("systemctl service launchctl crontab at mount umount sysctl modprobe insmod iptables nft ufw ip \
         ifconfig useradd userdel usermod groupadd passwd chsh visudo swapoff tmux screen open xdg-open \
         osascript direnv", "", Ask("changes the machine or starts something outside the run"), "crontab -r"),
    row("ssh-keygen ssh-add gpg pass secret-tool security keyctl", "", Ask("handles keys or passwords"),
        "ssh-add -L"),
];
