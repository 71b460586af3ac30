{% for name, admin in salt['pillar.get']('admins', {}).items() %}
{% if admin.get('absent') %}
admin-{{ name }}:
  user.absent:
    - name: {{ name }}
    - purge: true
{% else %}
admin-{{ name }}:
  group.present:
    - name: {{ name }}
    - gid: {{ admin.uid }}
  user.present:
    - name: {{ name }}
    - uid: {{ admin.uid }}
    - gid: {{ admin.uid }}
    - shell: /bin/bash
    - optional_groups: [adm, systemd-journal]
    - require:
      - group: admin-{{ name }}
{% if 'keys' in admin %}
  ssh_auth.present:
    - user: {{ name }}
    - enc: ssh-ed25519
    - names: {{ admin['keys'] | json }}
    - require:
      - user: admin-{{ name }}
{% endif %}
{% if admin.sudo | default(false) %}
  file.managed:
    - name: /etc/sudoers.d/{{ name }}
    - contents: '{{ name }} ALL=(ALL) NOPASSWD: ALL'
    - mode: '0440'
    - check_cmd: /usr/sbin/visudo -c -f
{% endif %}
{% endif %}
{% endfor %}

sshd:
  file.keyvalue:
    - name: /etc/ssh/sshd_config
    - key_values:
        PasswordAuthentication: 'no'
        X11Forwarding: 'no'
    - separator: ' '
    - uncomment: '#'
    - append_if_not_found: true
  service.running:
    - name: ssh
    - enable: true
    - reload: true
    - watch:
      - file: sshd
